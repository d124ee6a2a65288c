"""Any linear model Z = MX, in place of an EPANET one."""
