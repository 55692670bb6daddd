"""`atm top`: a live screen for the person in charge. Stored text reaches it only as `Text`, never as markup."""
