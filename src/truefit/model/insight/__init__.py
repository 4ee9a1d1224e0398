"""What a fitted table model does: its score taken apart, and the summaries that a report draws."""
