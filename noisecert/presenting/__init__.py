"""The report, the CSV file and the progress bar. They import no torch."""
