package redis

import (
	"context"
	"errors"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// sizeCommand adds the command that measures a key to a pipeline.
type sizeCommand func(goredis.Pipeliner, context.Context, string) *goredis.IntCmd

// sizeCommands has the command for each answer of TYPE.
var sizeCommands = map[string]sizeCommand{
	"list": goredis.Pipeliner.LLen,
	"set":  goredis.Pipeliner.SCard,
	"zset": goredis.Pipeliner.ZCard,
	"hash": goredis.Pipeliner.HLen,
}

// keysProbe adds up the sizes of lists, sets, sorted sets and hashes.
type keysProbe struct {
	waiting, inFlight []*key
	// unseen are the keys that have not existed at any reading.
	unseen []*key
	// measures has the command for each key's type, as that was last seen.
	measures map[*key]sizeCommand
}

func newKeysProbe(from *v1alpha1.RedisSource) *keysProbe {
	p := &keysProbe{waiting: newKeys(from.Keys), inFlight: newKeys(from.InFlightKeys), measures: map[*key]sizeCommand{}}
	p.unseen = slices.Concat(p.waiting, p.inFlight)
	return p
}

func newKeys(names []string) (keys []*key) {
	for _, name := range names {
		keys = append(keys, &key{name: name})
	}
	return keys
}

func (p *keysProbe) read(ctx context.Context, c *client, _ *limiter.Task) (answer queue.Answer, err error) {
	if err := c.locate(ctx, slices.Concat(p.waiting, p.inFlight)...); err != nil {
		return answer, err
	}
	// In this order, a job that a worker takes meanwhile is counted twice. In the other it would be missed.
	answer.Waiting, err = p.total(ctx, c, p.waiting)
	if err != nil {
		return answer, err
	}
	inFlight, err := p.total(ctx, c, p.inFlight)
	if err != nil {
		return answer, err
	}
	if len(p.inFlight) > 0 {
		answer.InFlight = &inFlight
	}
	answer.Note = p.note()
	return answer, nil
}

func (p *keysProbe) total(ctx context.Context, c *client, keys []*key) (total float64, err error) {
	for _, k := range keys {
		size, err := p.size(ctx, c, k)
		if errors.Is(err, errWrongType) {
			// The key has been made again as another type. The failure has also made it forget its server.
			p.measures[k] = nil
			if err := c.locate(ctx, k); err != nil {
				return 0, err
			}
			size, err = p.size(ctx, c, k)
		}
		if err != nil {
			return 0, err
		}
		total += float64(size)
	}
	return total, nil
}

// size asks for a key's type only until it has seen the key, since every measure gives 0 for one that does not exist.
func (p *keysProbe) size(ctx context.Context, c *client, k *key) (int64, error) {
	if p.measures[k] == nil {
		kind, err := run(ctx, c, k, func(pipe goredis.Pipeliner) *goredis.StatusCmd { return pipe.Type(ctx, k.name) })
		if err != nil || kind.Val() == "none" {
			return 0, err
		}
		p.measures[k] = sizeCommands[kind.Val()]
	}
	measure := p.measures[k]
	if measure == nil {
		return 0, source.Fail(decide.StepQueue, "the key %s is not a list, a set, a sorted set or a hash: "+
			"check its name, or use from.redisStream for a stream", quote(k.name))
	}
	size, err := run(ctx, c, k, func(pipe goredis.Pipeliner) *goredis.IntCmd { return measure(pipe, ctx, k.name) })
	if err != nil {
		return 0, err
	}
	if size.Val() < 0 {
		return 0, errNotRedis
	}
	p.unseen = slices.DeleteFunc(p.unseen, func(unseen *key) bool { return unseen == k })
	return size.Val(), nil
}

// note names the keys that may be misspelt. Redis deletes a key when it is empty, so no more than that can be said, and
// it is no reason for doubt: that would keep a worker awake for as long as its queue stays empty.
func (p *keysProbe) note() string {
	if len(p.unseen) == 0 {
		return ""
	}
	var names []string
	advice := "so check the name and the database if work has been queued"
	for _, k := range p.unseen {
		names = append(names, quote(k.name))
		if strings.HasPrefix(k.name, "bull:") && strings.HasSuffix(k.name, ":waiting") {
			advice = `and BullMQ's key ends in ":wait"`
		}
	}
	return "Bellows has not yet seen " + text.Few(names) + " exist: an empty key and a misspelt one both read 0, " +
		advice
}
