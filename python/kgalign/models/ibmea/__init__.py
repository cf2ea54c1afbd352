"""IBMEA: multi-modal entity alignment with an information bottleneck (Su et al., 2024)."""
