package keda

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

// This file converts the triggers for the queues of Amazon and Azure.

const defaultCloudQueueTarget = 5

var sqsQueueName = regexp.MustCompile(`^[\w-]+(\.fifo)?$`)

func (t *trigger) sqsServer() Settings {
	s := Settings{AWS: t.amazonLogin()}
	queue := t.get("queueURL")
	endpoint := t.get("awsEndpoint")
	l := t.locate(queue)
	if l == nil {
		s.URL = t.blank("https://sqs.REGION.amazonaws.com/ACCOUNT, for the queues"+t.inNamespace(), "")
		return s
	}
	account := path.Dir(strings.TrimRight(l.rest, "/"))
	switch server := t.locate(endpoint); {
	case server != nil:
		s.URL = t.url(endpoint, server, account)
	case endpoint.isSet():
		s.URL = t.blank(t.describe(endpoint)+", followed by "+account, endpoint.identity+account)
	default:
		s.URL = t.url(queue, l, account)
	}
	return s
}

func (t *trigger) sqsQueue(connection string) {
	v := t.require(t.get("queueURL"))
	name := strings.TrimRight(v.text, "/")
	name = name[strings.LastIndex(name, "/")+1:]
	// A placeholder for the whole URL cannot be cut down to the name.
	if isLastPart := v.placeholder && name != v.text; !sqsQueueName.MatchString(name) && !isLastPart && t.usable(v) {
		t.note(Invalid, v.field, "queueURL does not end in a queue's name", "Write the queue's URL.")
	}
	t.subject = name
	t.origins[t.path+".from.sqs.queue"] = v.field
	t.metric.From = &v1alpha1.MetricSource{
		SQS: &v1alpha1.SQSSource{Connection: connection, Queue: name, IncludeDelayed: t.flag("scaleOnDelayed", false)},
	}
	t.target(t.get("queueLength"), defaultCloudQueueTarget)
	t.activationOfMessages("activationQueueLength")
	t.settlesWithin("SQS", time.Minute)
	if !t.flag("scaleOnInFlight", true) {
		t.metric.Queue = &v1alpha1.Queue{Count: v1alpha1.CountWaiting}
		t.keepsLastPod("scaleOnInFlight")
	}
}

// azureSuffixes are the ends of the host names of one service, in the order of azureClouds.
type azureSuffixes [4]string

var (
	azureClouds = []string{
		"AzurePublicCloud", "AzureUSGovernmentCloud", "AzureChinaCloud", "AzureGermanCloud", "Private",
	}

	serviceBusSuffixes = azureSuffixes{
		"servicebus.windows.net", "servicebus.usgovcloudapi.net", "servicebus.chinacloudapi.cn",
		"servicebus.cloudapi.de",
	}
	storageSuffixes = azureSuffixes{
		"queue.core.windows.net", "queue.core.usgovcloudapi.net", "queue.core.chinacloudapi.cn",
		"queue.core.cloudapi.de",
	}
)

// azureServer returns a connection string's file or, for a login with an identity, a URL. That is made of the scheme,
// the trigger's value for accountKey and the cloud's suffix.
func (t *trigger) azureServer(scheme, accountKey string, suffixes azureSuffixes) Settings {
	account := t.get(accountKey)
	cloud := t.choice(t.get("cloud"), azureClouds...)
	suffix := t.get("endpointSuffix")
	if !account.isSet() {
		t.assume("connection")
	}
	if whole := t.getOrLegacyEnv("connection"); !t.usesIdentityOf("azure") && (whole.isSet() || !account.isSet()) {
		return Settings{ConnectionStringFile: t.file(t.require(whole))}
	}
	for i, known := range suffixes {
		if cloud == azureClouds[i] {
			suffix = value{text: known}
		}
	}
	s := Settings{Azure: t.azureLogin()}
	host := account.text + "." + t.require(suffix).text
	if t.require(account).isKnown() && hostAndPort.MatchString(host) {
		s.URL = scheme + host
	} else {
		s.URL = t.blank(scheme+"NAME."+suffix.text+", with "+t.describe(account), account.identity)
	}
	return s
}

func (t *trigger) serviceBusServer() Settings {
	s := t.azureServer("", "namespace", serviceBusSuffixes)
	s.Address, s.URL = s.URL, ""
	return s
}

func (t *trigger) serviceBusEntity(connection string) {
	source := &v1alpha1.ServiceBusSource{Connection: connection}
	switch queue, topic := t.get("queueName"), t.get("topicName"); {
	case queue.isSet() && topic.isSet():
		t.note(Invalid, topic.field, "it has both queueName and topicName", "Remove one.")
	case topic.isSet():
		source.Topic = t.copy(".from.serviceBus.topic", topic)
		source.Subscription = t.copy(".from.serviceBus.subscription", t.require(t.get("subscriptionName")))
	default:
		source.Queue = t.copy(".from.serviceBus.queue", t.require(queue))
	}
	t.subject = cmp.Or(source.Queue, source.Subscription)
	t.metric.From = &v1alpha1.MetricSource{ServiceBus: source}
	target := t.get("messageCount")
	if t.object.isLegacy() {
		target = t.get("messageCount", "queueLength")
	}
	t.target(target, defaultCloudQueueTarget)
	t.activationOfMessages("activationMessageCount")
	const shortestInterval = 5 * time.Second
	if t.spec.SyncPeriod != nil && t.spec.SyncPeriod.Duration < shortestInterval {
		t.note(SourceTiming, pollingField, "reads this frequent can make Service Bus throttle its whole namespace",
			"Write 15 or more.")
	}
	t.refuseFlag("useRegex", "Bellows reads a queue or a subscription by its whole name", "Give each a trigger.")
	t.leaveOut("operation", "it applies only with useRegex")
}

func (t *trigger) azureQueueServer() Settings {
	return t.azureServer("https://", "accountName", storageSuffixes)
}

func (t *trigger) azureQueue(connection string) {
	t.subject = t.copy(".from.azureQueue.queue", t.require(t.get("queueName")))
	t.metric.From = &v1alpha1.MetricSource{
		AzureQueue: &v1alpha1.AzureQueueSource{Connection: connection, Queue: t.subject},
	}
	t.target(t.get("queueLength"), defaultCloudQueueTarget)
	t.activationOfMessages("activationQueueLength")
	if strategy := t.get("queueLengthStrategy"); t.choice(strategy, "all", "visibleonly") != "all" {
		t.note(Unsupported, strategy.field, "Bellows also counts hidden messages, and does not peek",
			"Remove it, if the messages that are in flight or delayed may count.")
	}
}
