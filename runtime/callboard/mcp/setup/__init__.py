"""Adding Callboard to the config files of other agents, and checking that all is well."""
