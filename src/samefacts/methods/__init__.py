"""The questions that an audit can ask. Each method plans, asks, analyses and words its own findings."""
