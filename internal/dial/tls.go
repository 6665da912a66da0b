package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// TLS says how to secure a connection. Its files are read for each one, since docker:dind
// writes them, not atomically, every time that it starts.
type TLS struct {
	Config        *tls.Config // nil for the defaults
	CA, Cert, Key string      // "" for none
	// OptionalCert tolerates a missing Cert or Key until the server asks for them.
	OptionalCert bool
	// UnverifiedBecause, if set, turns verification off and names the setting that asked for it.
	UnverifiedBecause string
}

// tlsConfig is a TLS with its files loaded.
type tlsConfig struct {
	*tls.Config
	missingCert *fault.Error
}

func (t *TLS) load(address string, protocol Protocol) (*tlsConfig, *fault.Error) {
	config := &tlsConfig{Config: &tls.Config{MinVersion: tls.VersionTLS12}}
	if t.Config != nil {
		config.Config = t.Config.Clone()
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	config.NextProtos = nil
	if protocol == GRPC {
		// Offering both keeps a server with only HTTP/1 from failing the handshake.
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	config.InsecureSkipVerify = config.InsecureSkipVerify || t.UnverifiedBecause != ""
	if t.CA != "" {
		pem, failure := readPEM(t.CA)
		if failure != nil {
			return nil, failure
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Newf(fault.TLSFiles, "%s holds no complete certificate", t.CA)
		}
	}
	if config.RootCAs == nil && !config.InsecureSkipVerify {
		// The handshake would read these files, where it cannot be interrupted. It also reports their error.
		_, _ = x509.SystemCertPool()
	}
	if t.Cert == "" {
		return config, nil
	}
	pair, failure := t.loadPair()
	switch {
	case failure == nil:
		// Go would withhold a certificate from a CA that the server does not list, which hides the cause.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	case t.OptionalCert && errors.Is(failure, fs.ErrNotExist):
		config.missingCert = failure
	default:
		return nil, failure
	}
	return config, nil
}

func (t *TLS) loadPair() (tls.Certificate, *fault.Error) {
	cert, failure := readPEM(t.Cert)
	if failure != nil {
		return tls.Certificate{}, failure
	}
	key, failure := readPEM(t.Key)
	if failure != nil {
		return tls.Certificate{}, failure
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fault.Wrapf(fault.TLSFiles, err, "%s and %s are not a usable pair: %s", t.Cert, t.Key, text.Sanitize(err.Error()))
	}
	return pair, nil
}

func readPEM(path string) ([]byte, *fault.Error) {
	data, err := text.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Wrapf(fault.TLSFiles, err, "%s does not exist", path)
	case errors.Is(err, fs.ErrPermission):
		failure := Forbidden(path, ownerAndCaller(path))
		failure.Kind = fault.TLSFileForbidden
		return nil, failure
	case err != nil:
		return nil, fault.From(err, fault.TLSFiles)
	}
	return data, nil
}

type secureConn struct{ *tls.Conn }

// Close skips TLS's close_notify, which can block for 5 s on a peer that does not read.
func (c secureConn) Close() error { return c.NetConn().Close() }

func (c *tlsConfig) handshake(ctx context.Context, conn net.Conn) (*Conn, *fault.Error) {
	secure := tls.Client(conn, c.Config)
	err := secure.HandshakeContext(ctx)
	if err == nil {
		return &Conn{Conn: secureConn{secure}, tls: c}, nil
	}
	conn.Close()
	if rejection := c.rejection(err); rejection != nil {
		return nil, rejection
	}
	var notTLS tls.RecordHeaderError
	var network *net.OpError
	switch {
	case Expired(ctx):
		return nil, fault.Newf(fault.Silent, "the server accepted the connection but did not answer the TLS handshake")
	case errors.As(err, &notTLS):
		return nil, fault.Wrapf(fault.TLSUnexpected, err, "the server answered the TLS handshake without TLS")
	case errors.As(err, &network), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe):
		return nil, fault.Wrapf(fault.HungUp, err, "the server closed the connection during the TLS handshake")
	}
	return nil, fault.Wrapf(fault.TLSUntrusted, err, "the TLS handshake failed: %s", text.Sanitize(err.Error()))
}

// rejection returns the fault if err is one side refusing the other's certificate.
func (c *tlsConfig) rejection(err error) *fault.Error {
	var wrongName x509.HostnameError
	var unverified *tls.CertificateVerificationError
	var alert *net.OpError
	switch {
	case errors.As(err, &wrongName):
		return fault.Wrapf(fault.TLSWrongName, err, "the server's certificate is for %s, not for %s", namesIn(wrongName.Certificate), wrongName.Host)
	case errors.As(err, &unverified):
		return fault.Wrapf(fault.TLSUntrusted, err, "the server's certificate is not trusted: %s", text.Sanitize(unverified.Err.Error()))
	case !errors.As(err, &alert) || alert.Op != "remote error":
		return nil
	case c.missingCert != nil:
		return fault.Wrapf(fault.TLSFiles, c.missingCert, "the server wants a client certificate, and %s", c.missingCert)
	}
	return fault.Wrapf(fault.TLSClientRejected, err, "the server rejected this client: %s", alert.Err)
}

func namesIn(cert *x509.Certificate) string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		return "no name (it has no subjectAltName)"
	}
	return text.Sanitize(strings.Join(names, ", "))
}
