"""How the command prints a host's names."""


def test_the_plan_sends_no_control_character_to_the_terminal(db):
    db("""CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE "[red]\x1b[2J" (x int PRIMARY KEY REFERENCES tag)""")
    plan = db.cli("attach", "tag").stdout
    assert "[red]" in plan and "\x1b" not in plan
