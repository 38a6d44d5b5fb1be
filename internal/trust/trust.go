// Package trust makes the TLS configurations of clients: whom they trust, and what they show.
//
// Invariant: no error holds any part of a key.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// File trusts the authorities in a PEM file, or without a name those of the system.
func File(name string) (*tls.Config, error) {
	if name == "" {
		return PEM("", "", "")
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	config, err := PEM(string(text), "", "")
	if err != nil || config.RootCAs == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", name)
	}
	return config, nil
}

// PEM takes the texts of the options tls_ca, tls_cert and tls_key. Any may be empty: without ca the system's roots are trusted.
func PEM(ca, certificate, key string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("tls_ca must be the text of one or more certificates, in PEM")
		}
	}
	if certificate != "" || key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, errors.New("tls_cert and tls_key must be the text of a certificate and of its unencrypted key, in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
