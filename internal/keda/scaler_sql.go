package keda

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// sqlServer serves both databases, whose triggers have different keys for the connection string and the user.
func (t *trigger) sqlServer(connectionKeys []string, userKey, defaultPort string) Settings {
	host := t.get("host")
	if !host.isSet() && !t.get(connectionKeys...).isSet() {
		t.assume(connectionKeys[0])
	}
	if whole := t.getOrLegacyEnv(connectionKeys...); whole.isSet() || !host.isSet() {
		return Settings{ConnectionStringFile: t.file(t.require(whole))}
	}
	t.assume(userKey, "password", "dbName")
	s := Settings{Address: t.joinHostsAndPorts(host, t.get("port"), defaultPort)[0]}
	s.Login = t.login(t.require(t.get(userKey)), t.getOrLegacyEnv("password"))
	s.Database = new(intstr.FromString(t.setting(t.require(t.get("dbName")))))
	return s
}

func (t *trigger) postgresServer() Settings {
	s := t.sqlServer([]string{"connection"}, "userName", "5432")
	if t.usesIdentityOf("azure") {
		t.note(Unsupported, t.field+".authenticationRef", "Bellows cannot log in to PostgreSQL with an Azure identity",
			"Give it a role with a password.")
	}
	if s.Address != "" {
		s.TLS = t.postgresTLS()
	}
	return s
}

func (t *trigger) postgresTLS() *connection.TLS {
	v := t.get("sslmode")
	if v.isSet() && !v.isKnown() {
		t.note(NeedsAdministrator, v.field, "TLS is taken to be on and verified, since sslmode is not written out",
			"Remove tls from the connection for disable, or set tls.insecureSkipVerify for require.")
		return &connection.TLS{}
	}
	switch t.choice(v, "prefer", "disable", "allow", "require", "verify-ca", "verify-full") {
	case "disable":
		return nil
	case "require":
		return &connection.TLS{InsecureSkipVerify: true}
	case "verify-ca", "verify-full":
		return &connection.TLS{}
	}
	t.note(NeedsAdministrator, v.field, "a connection either has TLS or not, and this one is given it, unverified",
		"Remove tls from the connection if the server has none.")
	return &connection.TLS{InsecureSkipVerify: true}
}

func (t *trigger) mysqlServer() Settings {
	return t.sqlServer([]string{"connectionString", "connection"}, "username", "3306")
}

func (t *trigger) sqlQuery(path, connection string) *v1alpha1.SQLSource {
	return &v1alpha1.SQLSource{Connection: connection, Query: t.copy(path+".query", t.require(t.get("query")))}
}

func (t *trigger) postgresQuery(connection string) {
	t.metric.From = &v1alpha1.MetricSource{Postgres: t.sqlQuery(".from.postgres", connection)}
	t.target(t.get("targetQueryValue"), 0)
	t.activation("activationTargetQueryValue")
}

func (t *trigger) mysqlQuery(connection string) {
	t.metric.From = &v1alpha1.MetricSource{MySQL: t.sqlQuery(".from.mysql", connection)}
	t.target(t.get("queryValue"), 0)
	t.activation("activationQueryValue")
}
