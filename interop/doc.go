// Package interop drives the built binary against AWS emulators that we did
// not write. Its tests need the interop build tag, moto_server, aws and node on
// PATH, and local-aws-sqs on NODE_PATH; .ci/run installs them all.
package interop
