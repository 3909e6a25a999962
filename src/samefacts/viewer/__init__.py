"""Reading every pair and transcript of a run: in a browser, or the failing ones in a workbook."""
