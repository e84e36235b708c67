"""report.html: one page, with its plots inside it, drawn from the figures of report.json."""
