"""The phases that find the packages at fault between two environments."""
