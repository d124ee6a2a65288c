"""What the meters' own history says about each new row."""
