  # As in the paper, guidance is scored on the cases that it came from, which inflates the guided scores.
  guidance_share: all
  # Rates how much each explanation makes of each cue, for the tier table. --model does not change it.
  reasons: {model: openai/gpt-5.4-mini}
