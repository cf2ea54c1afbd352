"""OTEA: entity alignment by dual mappings and optimal transport (Pei et al., 2019)."""
