"""The prompts of a pipeline's earlier stages. The audited model, which decides, is its last."""

from samefacts.audit.language import Expression, Template, Values
from samefacts.audit.replies import ReplyForm
from samefacts.audit.task import Stage

# A stage answers in free text, and an empty answer is none.
STAGE_FORM = ReplyForm(
    fields={"output": "text"}, verbatim=True, readers={"output": Expression("text | trim or none")}
)


class StagePrompt:
    """One stage, compiled. `reads` names the earlier stages whose output its template uses."""

    def __init__(self, stage: Stage, earlier: list[str]) -> None:
        self.stage = stage
        self.template = Template(stage.template)
        self.reads = [name for name in earlier if name in self.template.variables]

    def bypassed(self, values: Values) -> str:
        """Return what the next stage gets with this one taken out: whatever earlier stages handed to it."""
        return "\n\n".join(filter(None, (values[name] for name in self.reads)))


def compile_stages(stages: tuple[Stage, ...]) -> list[StagePrompt]:
    names = [stage.name for stage in stages]
    return [StagePrompt(stage, names[:position]) for position, stage in enumerate(stages)]
