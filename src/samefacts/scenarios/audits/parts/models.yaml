models:
<% if design == "paper" %>
  # One of the paper's six main models. The rest were Claude Sonnet 4, Gemini 2.5 Pro, DeepSeek-V3,
  # Qwen 2.5-72B and Gemma 3 27B.
  - openai/gpt-4o
<% else %>
  - anthropic/claude-haiku-4-5
<% endif %>
