"""The form that a reply must take, and reading a reply into a decision."""

from samefacts.audit.replies.form import ReplyForm, reply_from_sample
from samefacts.audit.replies.readers import READER_INPUTS

__all__ = ["READER_INPUTS", "ReplyForm", "reply_from_sample"]
