package coretest

// Patience is for the tests of what happens when it runs out, which do not run in parallel.
var Patience = &patience

const RaceEnabled = raceEnabled
