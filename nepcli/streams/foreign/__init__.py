"""Reads files from other programs as records: tables, workbooks, JSON, lines, web pages and folders."""
