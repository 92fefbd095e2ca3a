package awsx

import "os"

// InCloudShell reports whether this is AWS CloudShell, whose disk does not last.
func InCloudShell() bool { return os.Getenv("AWS_EXECUTION_ENV") == "CloudShell" }

// LastingPlace is the archive to advise: the folder, unless folders can vanish here.
func LastingPlace(folder string) string {
	if InCloudShell() {
		return "s3://BUCKET/PREFIX"
	}
	return folder
}
