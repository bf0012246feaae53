"""A Django app that attaches, after every `migrate`, what the setting GRAPHPRUNE declares."""
