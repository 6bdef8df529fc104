package spark

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/internal/policy"
)

// load puts a resource's sparkConf over the policies' defaults and under their enforced values.
// It leaves out what accept turns down.
func (c *conf) load(policies policy.Set, sparkConf map[string]string, accept func(key, value string, from *field.Path) bool) {
	for _, property := range policies.DefaultConf() {
		if accept(property.Key, property.Value, property.From) {
			c.put(property.Key, property.Value, property.From)
		}
	}
	enforced := map[string]*field.Path{}
	for _, property := range policies.EnforcedConf() {
		if accept(property.Key, property.Value, property.From) {
			c.put(property.Key, property.Value, property.From)
			enforced[property.Key] = property.From
		}
	}
	c.enforced = enforced
	for _, key := range sortedKeys(sparkConf) {
		if path := specPath.Child("sparkConf").Key(key); accept(key, sparkConf[key], path) {
			c.put(key, sparkConf[key], path)
		}
	}
}

// roleKeys win over the same key without the role, so enforcing that one has to cover them.
var roleKeys = kubernetesKeys(`(?:driver|executor|master|worker)\.(container\.image|node\.selector\..*)`)

// keepsEnforced reports whether a policy enforces a key that a field of the resource sets, and warns if the values differ.
func (c *conf) keepsEnforced(key, value string, from *field.Path) bool {
	if from == nil || len(c.enforced) == 0 {
		return false
	}
	if match := roleKeys.FindStringSubmatch(key); match != nil && c.enforced[key] == nil {
		key = k8s + match[2]
	}
	if c.enforced[key] != nil && c.get(key) != strings.TrimSpace(value) {
		c.warn(from, "is overridden by %s", c.enforced[key])
	}
	return c.enforced[key] != nil
}

// isDefault reports whether a key has its value from a policy's defaults.
func (c *conf) isDefault(key string) bool {
	return policy.Owns(c.origins[key]) && c.enforced[key] == nil
}

// setByUser reports whether a key has its value from the resource.
func (c *conf) setByUser(key string) bool {
	return c.origins[key] != nil && !policy.Owns(c.origins[key]) && c.get(key) != ""
}

// dropDefaultIf removes a policy's default that would win over another spelling, which the user has chosen.
func (c *conf) dropDefaultIf(chosen bool, key string) {
	if chosen && c.isDefault(key) {
		c.remove(key)
	}
}

// dropConflictingBounds removes a policy's default for dynamic allocation that would make the user's own numbers invalid.
func (r *resolver) dropConflictingBounds() {
	const most = dynamicPrefix + "maxExecutors"
	for _, key := range []string{dynamicPrefix + "minExecutors", dynamicPrefix + "initialExecutors", instancesKey} {
		count, countErr := strconv.Atoi(r.conf.get(key))
		limit, limitErr := strconv.Atoi(r.conf.get(most))
		if countErr == nil && limitErr == nil && count > limit {
			r.conf.dropDefaultIf(r.conf.setByUser(most), key)
			r.conf.dropDefaultIf(r.conf.setByUser(key), most)
		}
	}
}
