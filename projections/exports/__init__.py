"""Records for compliance teams: tables, workbooks, OSCAL and the PDF."""
