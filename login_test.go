//go:build unix

package main

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// logins stands in for the SSO portal and for STS's AssumeRole, which the SDK calls by itself.
type logins struct{ expired atomic.Bool }

// login serve | expire starts the servers and logs in to the SSO session "work", or ends that login.
func login(j *journey, args []string) {
	if args[0] == "expire" {
		j.logins.expired.Store(true)
		return
	}
	j.logins = &logins{}
	server := httptest.NewServer(j.logins)
	j.Defer(server.Close)
	j.Setenv("AWS_ENDPOINT_URL_SSO", server.URL)
	j.Setenv("AWS_ENDPOINT_URL_STS", server.URL)

	cache := filepath.Join(j.Getenv("HOME"), ".aws", "sso", "cache")
	j.Check(os.MkdirAll(cache, 0o700))
	token := fmt.Sprintf(`{"accessToken": "token", "expiresAt": %q}`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	j.Check(os.WriteFile(filepath.Join(cache, fmt.Sprintf("%x.json", sha1.Sum([]byte("work")))), []byte(token), 0o600))
}

func (l *logins) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/federation/credentials" && l.expired.Load():
		w.Header().Set("X-Amzn-Errortype", "UnauthorizedException")
		http.Error(w, `{"message": "Session token not found or invalid"}`, http.StatusUnauthorized)
	case r.URL.Path == "/federation/credentials":
		fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": "sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": %d}}`,
			time.Now().Add(300*time.Millisecond).UnixMilli())
	case r.FormValue("Action") == "AssumeRole" && r.FormValue("TokenCode") == "123456":
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	default:
		http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code>
			<Message>MultiFactorAuthentication failed with invalid MFA one time pass code</Message></Error></ErrorResponse>`, http.StatusForbidden)
	}
}
