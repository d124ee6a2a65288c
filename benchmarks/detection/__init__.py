"""How well the learned detector finds faults and stays quiet, with the same defaults on every data set."""
