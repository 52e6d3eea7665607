"""What every map shows of a territory apart from its storm: names, outlines and search."""
