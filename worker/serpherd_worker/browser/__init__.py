"""Internal: a real Chrome or Chromium, shared by many searches."""
