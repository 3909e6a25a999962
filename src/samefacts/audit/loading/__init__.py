"""From an audit file to a checked deployment, with every fault tied to its line."""
