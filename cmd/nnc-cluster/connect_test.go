package main

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, command := range program.Commands {
		var help strings.Builder
		assert.Zero(t, program.Run(t.Context(), []string{command.Name, "-help"}, nil, &help, &help))
		want := `Examples:\n  nnc-cluster ` + command.Name + `(.|\n)*-temporal=HOST:PORT(.|\n)*-store=URL`
		assert.Regexp(t, want, help.String())
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	t.Parallel()
	server, store := "-temporal="+closedPort(t), "-store="+t.TempDir()
	start(t, "nnc-cluster", "worker", server).exits(2).says("-store=URL is needed")
	start(t, "nnc-cluster", "worker", store, "-temporal=http://"+closedPort(t)).exits(2).
		says("-temporal must be HOST:PORT")
	start(t, "nnc-cluster", "worker", store, server, "-workers=-1").exits(2).says("-workers must be positive")
}

func TestAnUnreachableServerOrStoreIsNamed(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	mute, err := net.Listen("tcp", "127.0.0.1:0") // it never answers
	require.NoError(t, err)
	defer func() { require.NoError(t, mute.Close()) }()
	var workers []*process
	for _, address := range []string{closed, mute.Addr().String()} {
		workers = append(workers, start(t, "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
			"nnc-cluster", "worker", "-temporal="+address,
			"-store=s3://bucket/folder?region=us-east-1&use_path_style=true&endpoint=http://"+address))
	}
	for _, worker := range workers {
		worker.exits(1).says("cannot reach the Temporal server at 127.0.0.1:").
			says("cannot reach the store s3://bucket/folder: ")
	}
	start(t, "TEMPORAL_ADDRESS="+closed, "nnc-cluster", "train", newCorpus(t), "-o", t.TempDir(),
		"-store="+t.TempDir()+"/not/mounted").
		exits(1).says("cannot reach the Temporal server at " + closed).says("cannot reach the store .*/not/mounted")
}

func TestTLSAndTheAPIKeyComeFromTheEnvironmentAndStayOutOfLogs(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: lender.TLS.Certificates})),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			key := metadata.ValueFromIncomingContext(stream.Context(), "authorization")
			return status.Errorf(codes.Unauthenticated, "no such key: %s", key)
		}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	line := []string{
		"TEMPORAL_API_KEY=open-sesame", "nnc-cluster", "worker",
		"-temporal=" + listener.Addr().String(), "-store=" + t.TempDir(),
	}
	start(t, line...).exits(1).says("certificate")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	worker := start(t, append([]string{"TEMPORAL_TLS_SERVER_CA_CERT_DATA=" + string(authority)}, line...)...)
	worker.exits(1).says(`no such key: \[Bearer \$TEMPORAL_API_KEY\]`)
	require.NotContains(t, worker.stderr.String()+worker.stdout.String(), "sesame")
}
