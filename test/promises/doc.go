// Package promises tests the two promises that a release makes: its interfaces keep working, and what it stored opens
// whole. The tests build the released commit from the Git history. They have that program print, save and store things,
// and then hold this tree to the result. So nothing here is a copy that could be edited to make a test pass.
package promises
