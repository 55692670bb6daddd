"""Landing: laying a task out in a worktree, collecting its work, and putting that on the branch."""
