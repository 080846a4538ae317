package keda

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

const defaultRabbitTarget = 20

func (t *trigger) rabbitHost() value {
	// KEDA 1 has a second URL for the management API.
	if t.object.isLegacy() && t.flag("includeUnacked", false) {
		// Reading host keeps it from being reported as an unknown key.
		t.get("host")
		t.assume("apiHost")
		return t.getOrLegacyEnv("apiHost")
	}
	t.assume("host")
	return t.getOrLegacyEnv("host")
}

func (t *trigger) rabbitServer() Settings {
	host := t.require(t.rabbitHost())
	if host.text != "" && !strings.Contains(host.text, "@") {
		t.assume("username", "password")
	}
	user := t.get("username")
	password := t.get("password")
	var s Settings
	l := t.locate(host)
	if l != nil && slices.Contains([]string{"amqp", "amqps", "http", "https"}, l.scheme) {
		path, _, _ := strings.Cut(l.rest, "?")
		s.URL = t.url(host, l, path)
		user = firstSet(user, l.user)
		password = firstSet(password, l.password)
	} else {
		s.URLFile = t.file(host)
		if host.isKnown() && !strings.Contains(host.text, "://") {
			t.note(Mistake, host.field, "host is not a URL", "Write one, or name a variable with hostFromEnv.")
		}
	}
	s.Login = t.login(user, password)
	s.TLS = t.tls(t.switchesTLSOn() || t.flag("unsafeSsl", false), "ca", "cert", "key")
	if l != nil && !strings.HasSuffix(l.scheme, "s") {
		s.TLS = nil
	}
	if t.get("workloadIdentityResource").isSet() {
		t.note(Unsupported, t.field+".authenticationRef", "Bellows cannot log in to RabbitMQ with an Azure identity",
			"Give it a user and a password.")
	}
	t.leaveOutTimeout()
	t.leaveOut("connectionName", "Bellows names its connections itself")
	return s
}

// speaksAMQP reports whether the trigger is known to use AMQP, which shows less than the management API.
func (t *trigger) speaksAMQP() bool {
	protocol := t.get("protocol")
	return protocol.text == "amqp" || protocol.text != "http" && strings.HasPrefix(t.rabbitHost().text, "amqp")
}

func (t *trigger) rabbitQueue(connection string) {
	t.subject = t.copy(".from.rabbitmq.queue", t.require(t.get("queueName")))
	source := &v1alpha1.RabbitMQSource{Connection: connection, Queue: t.subject}
	t.metric.From = &v1alpha1.MetricSource{RabbitMQ: source}
	if vhost := t.get("vhostName"); vhost.keptIn == "" {
		source.VHost = t.copy(".from.rabbitmq.vhost", vhost)
	} else {
		t.note(NeedsAdministrator, vhost.field, "the virtual host is in "+vhost.keptIn,
			"End the connection's URL with it, or set from.rabbitmq.vhost.")
	}
	t.refuseFlag("useRegex", "Bellows reads a queue by its whole name",
		"Give each queue a trigger, or sum rabbitmq_queue_messages with a prometheus trigger.")
	t.leaveOut("operation", "it applies only with useRegex")
	t.leaveOut("pageSize", "it applies only with useRegex")

	amqp := t.speaksAMQP()
	waitingOnly := t.flag("excludeUnacknowledged", false)
	mode := t.get("mode")
	switch t.choice(mode, "QueueLength", "MessageRate", "DeliverGetRate", "PublishedToDeliveredRatio",
		"ExpectedQueueConsumptionTime") {
	case "QueueLength":
		t.target(t.get("value", "queueLength"), defaultRabbitTarget)
		t.activationOfMessages("activationValue")
		if waitingOnly && !amqp {
			t.metric.Queue = &v1alpha1.Queue{Count: v1alpha1.CountWaiting}
			t.keepsLastPod("excludeUnacknowledged")
		}
		if amqp && t.sleeps {
			t.note(InFlightUnseen, t.field,
				"AMQP does not show unacknowledged messages, so they do not keep the last pod",
				"Read the management API with protocol: http, or make cooldownPeriod longer than the longest job.")
		}
	case "MessageRate":
		t.metric.Queue = &v1alpha1.Queue{Count: v1alpha1.CountArrivalRate}
		t.target(t.get("value"), 0)
		t.activation("activationValue")
		t.note(Differs, mode.field, "Bellows works out the rate over 30s, and not over the broker's own 5s", "")
		if amqp {
			t.note(Invalid, mode.field, "AMQP does not show rates", "Give host the URL of the management API.")
		}
	default:
		t.target(t.get("value"), 0)
		t.note(Unsupported, mode.field, "Bellows has no such figure to compare with a target",
			"Use QueueLength or MessageRate, or compute it from RabbitMQ's metrics with a prometheus trigger.")
	}
}
