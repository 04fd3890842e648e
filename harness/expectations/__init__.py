"""Known outcomes, kept as TOML beside the cases."""
