"""Other systems that hold or carry mail. These modules translate; `atm.mail` decides."""
