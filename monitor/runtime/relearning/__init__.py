"""After a change of the site, a second worker goes over the past, and takes over if it then knows more."""
