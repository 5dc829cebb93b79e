/** Only process 1 can collect an orphan, and Node collects nothing but its own children. */
export const NO_INIT =
  "The host is process 1, so the processes that commands leave behind stay as zombies. Start the container with --init, or the host under tini.";
