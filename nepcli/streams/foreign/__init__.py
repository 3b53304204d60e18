"""Files as people saved them: tables, workbooks, JSON, lines, pages and folders, read as records."""
