package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
	"viewcount/internal/ground/telemetry/otlp"
)

type cassandraFlags struct {
	Hosts        []string      `placeholder:"HOST:PORT" help:"Nodes to contact. Naming any chooses Cassandra as the store."`
	Keyspace     string        `default:"viewcount" help:"The keyspace."`
	Table        string        `default:"view_counts" help:"The counter table, which may be one that you already have. Every other table's name starts with it."`
	Username     string        `placeholder:"NAME" help:"The login."`
	Password     string        `placeholder:"PASSWORD" help:"The login's password."`
	PasswordFile string        `placeholder:"FILE" help:"A file that holds the password."`
	TLS          bool          `help:"Connect with TLS, and verify the nodes. Any of the next four settings implies it."`
	CAFile       string        `name:"ca-file" placeholder:"FILE" help:"The authorities to trust, as PEM, in place of the system's."`
	CertFile     string        `placeholder:"FILE" help:"A client certificate, as PEM. It is also the login, where the nodes authenticate by mutual TLS."`
	KeyFile      string        `placeholder:"FILE" help:"The client certificate's key, as PEM."`
	ServerName   string        `placeholder:"NAME" help:"The name in the nodes' certificates, if it is neither their address nor a name in --cassandra-hosts."`
	LocalDC      string        `name:"local-dc" placeholder:"NAME" help:"The data centre to send requests to."`
	Consistency  string        `default:"QUORUM" help:"The level at which counts are read and written."`
	Replication  string        `placeholder:"3" help:"For migrate and move: a new keyspace's factor, or a list such as dc1:3,dc2:3. The default is up to 3 in each data centre."`
	Shards       int           `placeholder:"1" help:"For migrate and move: how many partitions each service of a new store is spread over. The store records it."`
	Timeout      time.Duration `default:"6s" help:"How long to wait for one statement."`
	ResendAfter  time.Duration `default:"25s" help:"How long an unconfirmed write is given to land before it is sent again."`
}

func (f *cassandraFlags) config() (cfg cassandra.Config, err error) {
	cfg = cassandra.Config{
		Hosts: entries(f.Hosts), Keyspace: f.Keyspace, Table: f.Table, Username: f.Username,
		LocalDC: f.LocalDC, Consistency: f.Consistency, Timeout: f.Timeout, ResendAfter: f.ResendAfter,
		Shards: f.Shards, Traced: otlp.Wanted(),
	}
	if f.Timeout <= 0 || f.ResendAfter <= 0 {
		return cfg, errors.New("--cassandra-timeout and --cassandra-resend-after must be more than 0, such as 6s and 25s")
	}
	if cfg.Password, err = secret("--cassandra-password", f.Password, f.PasswordFile); err != nil {
		return cfg, err
	}
	if (cfg.Username == "") != (cfg.Password == "") {
		return cfg, errors.New("--cassandra-username and --cassandra-password go together; set both")
	}
	cfg.TLS, err = f.tls()
	return cfg, err
}

func (f *cassandraFlags) tls() (*tls.Config, error) {
	if !f.TLS && f.CAFile+f.CertFile+f.KeyFile+f.ServerName == "" {
		return nil, nil
	}
	config := &tls.Config{ServerName: f.ServerName}
	if f.CAFile != "" {
		pem, err := os.ReadFile(f.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--cassandra-ca-file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--cassandra-ca-file: %s holds no certificate; it must be PEM text, starting with -----BEGIN CERTIFICATE-----", f.CAFile)
		}
	}
	if f.CertFile+f.KeyFile != "" {
		cert, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--cassandra-cert-file and --cassandra-key-file must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// storeFlags are those of a command that opens a store itself.
type storeFlags struct {
	Log       logFlags       `embed:""`
	Cassandra cassandraFlags `group:"Cassandra:" embed:"" prefix:"cassandra-"`
}

// config fails with noHosts, which may be nil, unless the store is Cassandra.
func (f *storeFlags) config(con *console, noHosts error) (cassandra.Config, error) {
	cfg, err := f.Cassandra.config()
	if cfg.Log = f.Log.logger(con.err); err == nil && len(cfg.Hosts) == 0 {
		err = noHosts
	}
	return cfg, err
}

type migrateCmd struct{ storeFlags }

func (*migrateCmd) Help() string {
	return `It creates what is missing and never alters the counter table, so it is safe to repeat.

Examples:

	viewcount migrate --cassandra-hosts 127.0.0.1:9042
	viewcount migrate --cassandra-hosts db1,db2 --cassandra-shards 16
	viewcount migrate --cassandra-hosts db1,db2 --cassandra-keyspace site --cassandra-table our_counts`
}

func (c *migrateCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, errors.New("migrate needs --cassandra-hosts; the embedded store prepares itself"))
	if err != nil {
		return err
	}
	created, err := admin.Migrate(ctx, cfg, c.Cassandra.Replication)
	for _, name := range created {
		_, _ = fmt.Fprintln(con.out, "Created", name)
	}
	if err == nil {
		_, _ = fmt.Fprintln(con.out, "The store is ready.")
	}
	return err
}
