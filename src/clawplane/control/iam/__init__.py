"""Asking for decisions, and managing the policy behind them."""
