// Package docs checks the manual's links, and writes its reference of the Autoscaler kind.
package docs
