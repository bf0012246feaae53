from graphprune.cli import app

app(prog_name="graphprune")
