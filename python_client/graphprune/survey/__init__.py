"""`graphprune survey`: which tables may hold garbage. It installs nothing, so its SQL is here."""
