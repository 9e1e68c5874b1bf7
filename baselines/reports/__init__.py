"""What a comparison is written as: tables, submission files and plots. Internal."""
