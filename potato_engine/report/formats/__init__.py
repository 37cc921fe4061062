"""Blocks and figures as text, Markdown, HTML, CSV, LaTeX and JUnit."""
