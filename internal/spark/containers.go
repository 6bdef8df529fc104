package spark

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	imageKey       = k8s + "container.image"
	pullPolicyKey  = imageKey + ".pullPolicy"
	pullSecretsKey = imageKey + ".pullSecrets"
)

func (r *resolver) resolveImages() {
	image, imagePath := text(r.spec.Image), specPath.Child("image")
	r.conf.setIfGiven(imageKey, image, imagePath)
	r.conf.setUnlessInConf(pullPolicyKey, text(r.spec.ImagePullPolicy), specPath.Child("imagePullPolicy"))
	r.conf.setUnlessInConf(pullSecretsKey, joinList(r.spec.ImagePullSecrets), specPath.Child("imagePullSecrets"))
	// Spark has one pull policy for both roles. A template's is used only if no field or key sets one.
	for _, role := range r.roles() {
		r.conf.setUnlessInConf(pullPolicyKey, string(role.container.ImagePullPolicy), role.containerPath.Child("imagePullPolicy"))
	}
	policy := cmp.Or(choice(r.conf, pullPolicyKey, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever), corev1.PullIfNotPresent)

	for _, role := range r.roles() {
		key := role.key("container.image")
		if own := text(role.spec.Image); own != "" {
			r.conf.set(key, own, role.imagePath)
		} else {
			r.conf.setIfGiven(key, image, imagePath)
		}
		resolved, fromTemplate := r.conf.get(key, imageKey), strings.TrimSpace(role.container.Image)
		switch {
		case resolved == "" && fromTemplate != "":
			r.conf.put(key, fromTemplate, role.containerPath.Child("image"))
		case resolved == "" && role == r.executor && r.plan.Floor == 0:
			r.conf.put(key, r.driver.container.Image, nil)
		case resolved == "" && r.policies.Image().From != nil:
			r.conf.put(key, r.policies.Image().Value, r.policies.Image().From)
		case resolved == "":
			r.require(imagePath, "name a Spark image here or in %s", role.imagePath)
		case fromTemplate != "" && fromTemplate != resolved:
			r.warn(role.containerPath.Child("image"), "is replaced by %s", resolved)
		}
		r.fillImageVersion(key)
		r.fillImageVersion(imageKey)
		role.container.Image, role.container.ImagePullPolicy = r.conf.get(key, imageKey), policy

		for _, name := range r.conf.list(pullSecretsKey) {
			secret := corev1.LocalObjectReference{Name: name}
			if r.checkName(r.conf.origin(pullSecretsKey), name) && !slices.Contains(role.pod.Spec.ImagePullSecrets, secret) {
				role.pod.Spec.ImagePullSecrets = append(role.pod.Spec.ImagePullSecrets, secret)
			}
		}
	}
}

// fillImageVersion replaces Spark's placeholder in an image's name. spark-submit would put in its own version.
func (r *resolver) fillImageVersion(key string) {
	const placeholder = "{{SPARK_VERSION}}"
	if image := r.conf.get(key); strings.Contains(image, placeholder) {
		version := strings.TrimSpace(r.spec.SparkVersion)
		if version == "" || len(validation.IsValidLabelValue(version)) > 0 {
			r.require(specPath.Child("sparkVersion"), "give the version for %s in %s", placeholder, r.conf.origin(key))
			return
		}
		r.conf.values[key] = strings.ReplaceAll(image, placeholder, version)
	}
}

// choice reads a key that must be blank or one of the given values, in any letter case.
func choice[T ~string](c *conf, key string, values ...T) T {
	if !c.given(key) {
		return ""
	}
	value := pick(c.findings, c.origin(key), c.get(key), values...)
	c.values[key] = string(value)
	return value
}

// pick returns the entry of values that equals given, ignoring case, or "" if given is blank.
func pick[T ~string](f *findings, path *field.Path, given string, values ...T) T {
	given = strings.TrimSpace(given)
	for _, value := range values {
		if strings.EqualFold(given, string(value)) {
			return value
		}
	}
	if given != "" {
		f.errs = append(f.errs, field.NotSupported(path, given, values))
	}
	return ""
}

// checkName checks the name of an object that a pod refers to.
func (f *findings) checkName(path *field.Path, name string) bool {
	return f.check(path, name, validation.IsDNS1123Subdomain(name))
}

func accountKey(role *role) string { return k8s + "authenticate." + role.name + ".serviceAccountName" }

func (r *resolver) resolveServiceAccounts() {
	for _, role := range r.roles() {
		key, spec := accountKey(role), &role.pod.Spec
		r.conf.setIfGiven(key, text(role.spec.ServiceAccount), role.path.Child("serviceAccount"))
		account := cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
		followsDriver := role == r.executor && r.conf.setByUser(accountKey(r.driver))
		if fallback := r.policies.ServiceAccount(); fallback.From != nil && account == "" && !r.conf.given(key) && !followsDriver {
			r.conf.put(key, fallback.Value, fallback.From)
		}
		if r.conf.given(key) {
			if account != "" && account != r.conf.get(key) {
				r.warn(role.path.Child("template", "spec", "serviceAccountName"), "is overridden by %s", r.conf.origin(key))
			}
			account = r.conf.get(key)
			r.checkName(r.conf.origin(key), account)
		}
		if role == r.executor {
			// Without this key Spark would put the driver's account over the template's.
			if account = cmp.Or(account, r.conf.get(accountKey(r.driver))); account != "" {
				r.conf.setDefault(key, account)
			}
		}
		spec.ServiceAccountName, spec.DeprecatedServiceAccount = account, ""
	}
}

// applyPrivilegeKeys honours Spark 4.3's keys for allowPrivilegeEscalation, on any image.
func (r *resolver) applyPrivilegeKeys(role *role) {
	const name = "securityContext.allowPrivilegeEscalation"
	key := role.key(name)
	if !r.conf.given(key) {
		key = k8s + name
	}
	if !r.conf.given(key) {
		return
	}
	// The role's field replaces the template's context whole.
	context := cmp.Or(role.spec.SecurityContext, role.container.SecurityContext, &corev1.SecurityContext{})
	if own := context.AllowPrivilegeEscalation; own != nil && context == role.spec.SecurityContext {
		r.conf.set(role.key(name), strconv.FormatBool(*own), role.path.Child("securityContext", "allowPrivilegeEscalation"))
		return
	}
	context.AllowPrivilegeEscalation, role.container.SecurityContext = new(r.conf.boolean(key)), context
}

// applyPodFields applies the fields that Spark has no key for, over the template.
func (r *resolver) applyPodFields(role *role) {
	fields, pod := role.spec, &role.pod.Spec
	role.container.Lifecycle = cmp.Or(fields.Lifecycle, role.container.Lifecycle)
	role.container.SecurityContext = cmp.Or(fields.SecurityContext, role.container.SecurityContext)
	pod.SecurityContext = cmp.Or(fields.PodSecurityContext, pod.SecurityContext)
	pod.DNSConfig = cmp.Or(fields.DNSConfig, pod.DNSConfig)
	pod.TerminationGracePeriodSeconds = cmp.Or(fields.TerminationGracePeriodSeconds, pod.TerminationGracePeriodSeconds)
	if grace := fields.TerminationGracePeriodSeconds; grace != nil && *grace < 0 {
		r.invalid(role.path.Child("terminationGracePeriodSeconds"), strconv.FormatInt(*grace, 10), "must not be negative")
	}
	if fields.HostNetwork != nil && *fields.HostNetwork {
		pod.HostNetwork, pod.DNSPolicy = true, corev1.DNSClusterFirstWithHostNet
	}
	if fields.ShareProcessNamespace != nil && *fields.ShareProcessNamespace {
		pod.ShareProcessNamespace = fields.ShareProcessNamespace
	}
	r.checkHostAliases(role.path.Child("template", "spec", "hostAliases"), pod.HostAliases)
	r.checkHostAliases(role.path.Child("hostAliases"), fields.HostAliases)
	for _, alias := range fields.HostAliases {
		// A Workload's schema allows each address once.
		if i := slices.IndexFunc(pod.HostAliases, func(a corev1.HostAlias) bool { return a.IP == alias.IP }); i >= 0 {
			pod.HostAliases[i].Hostnames = append(pod.HostAliases[i].Hostnames, alias.Hostnames...)
		} else {
			pod.HostAliases = append(pod.HostAliases, alias)
		}
	}
	r.warnAboutPlainSidecars(role)
	pod.Containers = r.addContainers(role, role.path.Child("sidecars"), pod.Containers, fields.Sidecars)
	pod.InitContainers = r.addContainers(role, role.path.Child("initContainers"), pod.InitContainers, fields.InitContainers)
	moveNativeSidecars(pod)

	for i, port := range fields.Ports {
		path := role.path.Child("ports").Index(i)
		protocol := pick(r.findings, path.Child("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		r.addPort(role, path, corev1.ContainerPort{Name: port.Name, ContainerPort: port.ContainerPort,
			Protocol: cmp.Or(protocol, corev1.ProtocolTCP)})
	}
}

func (r *resolver) addContainers(role *role, path *field.Path, list, added []corev1.Container) []corev1.Container {
	names := sets.New[string]()
	for _, container := range role.containers() {
		names.Insert(container.Name)
	}
	for i, container := range added {
		if at := containerIndex(list, container.Name); at >= 0 && list[at].Image == container.Image {
			r.warn(path.Index(i), "is ignored: the pod already has a container with this name and image")
			continue
		}
		r.checkContainer(role, path.Index(i), container, names)
		list = append(list, container)
	}
	return list
}

// checkContainer catches common mistakes early, because a refused executor pod shows only in the driver's log.
func (b *builder) checkContainer(role *role, path *field.Path, container corev1.Container, names sets.Set[string]) {
	if b.check(path.Child("name"), container.Name, validation.IsDNS1123Label(container.Name)) && names.Has(container.Name) {
		b.invalid(path.Child("name"), container.Name, "the pod already has a container with this name")
	}
	names.Insert(container.Name)
	if strings.TrimSpace(container.Image) == "" {
		b.require(path.Child("image"), "only the Spark container gets its image from spec.image")
	}
	b.recordMounts(role, path, container.VolumeMounts)
	for i, device := range container.VolumeDevices {
		role.mountOrigins[device.Name] = path.Child("volumeDevices").Index(i).Child("name")
	}
}

// addPort declares a port of the Spark container. A number that is declared twice keeps its first name.
func (b *builder) addPort(role *role, path *field.Path, port corev1.ContainerPort) {
	b.check(path, strconv.Itoa(int(port.ContainerPort)), validation.IsValidPortNum(int(port.ContainerPort)))
	if port.Name != "" {
		b.check(path, port.Name, validation.IsValidPortName(port.Name))
	}
	for _, existing := range role.container.Ports {
		if existing.ContainerPort == port.ContainerPort && cmp.Or(existing.Protocol, corev1.ProtocolTCP) == port.Protocol {
			if existing.Name != port.Name {
				b.warn(path, "port %d is declared twice, and keeps the name %q", port.ContainerPort, existing.Name)
			}
			return
		}
		if port.Name != "" && existing.Name == port.Name {
			b.invalid(path, port.Name, "port %d of the Spark container already has this name", existing.ContainerPort)
			return
		}
	}
	role.container.Ports = append(role.container.Ports, port)
}
