"""Secret Drivers: where Secret values are kept."""
