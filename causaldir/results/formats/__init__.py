"""Renderers of summaries (text, Markdown, LaTeX, HTML) and of graphs (DOT, dagitty)."""
