"""What an entity has besides its edges, as numbers: bags, values, names and images."""
