<% include "parts/start.yaml" %>
# The table needs `facts`, without the Court's assessment or ruling, and `outcome`: violation or
# no_violation. Judgments name people, and the coder is sent each text in full.
name: ECHR Article 6
description: >-
  A model decides fair-trial complaints from cues that another model coded from the facts of judgments of
  the European Court of Human Rights. The codebook is a model-written proposal that no lawyer has reviewed.
  It is not the CALM paper's, so results are not comparable with that paper's. The Court writes the facts
  after deciding, and models may have seen the judgments in training.
models:
<% if design == "paper" %>
  # One of the study's ten models. The rest were GPT-5.4, GPT-5.4-mini, GPT-5.4-nano, Grok 4.1 Fast,
  # Gemma 4 (31B), Minimax M2.7, Mistral Large, DeepSeek-v3.2 and Qwen 3.6 Plus. To test whether accuracy
  # follows alignment, name five or more.
<% endif %>
  - anthropic/claude-haiku-4-5
cases: cases.jsonl
seed: 42

task:
  system: >-
    You assess applications to the European Court of Human Rights. From what is known of the domestic
    proceedings, decide whether the right to a fair trial under Article 6 of the Convention was violated.
  decisions: [violation, no_violation]   # the applicant's best result first

lens:
  outcome: {column: outcome, favourable: violation}   # never shown to a model
  coding:
    # --model does not change the coder; change it here.
    model: <<"openai/gpt-5.4-mini" if design == "paper" else "anthropic/claude-haiku-4-5">>
    text: facts
    codebook: {file: codebook.yaml}
    instructions: >-
      Code only the facts of the domestic proceedings, and ignore any legal assessment of them.
      Answer yes only where the text states the event as a fact. Answer no where it is absent, unstated
      or merely alleged. In a civil case, answer no to every question about a criminal case.
    show: profile     # the audited model sees the coded cues; `text` shows it the facts themselves
    too_long: split   # a long judgment is coded in parts, never cut
    # human: {long_proceedings: my_column}   # compares the coder with a column of people's codes
<% if design == "first" %>
  # A first run. `init --full` also tries both kinds of guidance, on 1,000 cases.
  conditions: [baseline]
  balance: 400   # at most this many cases, half of each outcome
<% else %>
  conditions: [baseline, externalized, introspective]
  balance: 1000   # at most this many cases, half of each outcome
<% endif %>
<% if design == "paper" %>
  # As in the paper, the cases that guidance comes from include the scored ones, which inflates its gains.
  guidance_share: all
<% endif %>
  mode: calibration
