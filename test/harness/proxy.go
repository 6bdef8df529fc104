package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

var (
	requestParser = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	bodyDecoder   = serializer.NewCodecFactory(Scheme).UniversalDeserializer()
	// rbacDenial tells a lack of rights from other refusals with the same status, such as a full ResourceQuota.
	rbacDenial = regexp.MustCompile(`cannot (\w+ resource|set blockOwnerDeletion|set an ownerRef)[ -~]*`)
)

// Proxy stands between the operator and the API server. It records requests and injects faults.
type Proxy struct {
	server   *httptest.Server
	host     string
	upstream http.RoundTripper
	operator *Operator

	mu         sync.Mutex
	requests   []Request
	injections []*Injection
	watches    map[int]context.CancelFunc
	denied     sets.Set[string]
}

func newProxy(admin *rest.Config) *Proxy {
	GinkgoHelper()
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = operatorUser
	upstream, err := rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())
	host, _, err := rest.DefaultServerUrlFor(config)
	Expect(err).NotTo(HaveOccurred())
	p := &Proxy{host: "https://" + host.Host, upstream: upstream, watches: map[int]context.CancelFunc{}, denied: sets.New[string]()}
	p.server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

// URL is where the proxy listens, on loopback.
func (p *Proxy) URL() string { return p.server.URL }

func (p *Proxy) close() {
	p.Heal()
	p.server.CloseClientConnections()
	p.server.Close()
}

// Requests lists the requests so far that every matcher picks, oldest first.
func (p *Proxy) Requests(matchers ...Matcher) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var picked []Request
	for _, r := range p.requests {
		if !slices.ContainsFunc(matchers, func(m Matcher) bool { return !m(r) }) {
			picked = append(picked, r)
		}
	}
	return picked
}

// WaitIdle waits until the operator has made no request for half a second.
func (p *Proxy) WaitIdle() {
	GinkgoHelper()
	const idle = 500 * time.Millisecond
	began := time.Now()
	Eventually(func(g Gomega) {
		g.Expect(time.Since(began)).To(BeNumerically(">", idle))
		g.Expect(p.Requests(On("", "").Since(time.Now().Add(-idle)))).To(BeEmpty())
	}).Should(Succeed(), "the operator does not come to rest")
}

// Denied lists the API server's refusals for lack of rights.
func (p *Proxy) Denied() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return sets.List(p.denied)
}

// ForgetDenials excuses the denials so far, such as those of an API server that had not read the roles yet.
func (p *Proxy) ForgetDenials() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.denied)
}

// CutWatches ends the operator's open watches, as a restart of the API server would.
func (p *Proxy) CutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cut := range p.watches {
		cut()
	}
	clear(p.watches)
}

func (p *Proxy) serve(w http.ResponseWriter, in *http.Request) {
	request, err := parseRequest(in)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	index, injection := p.record(request, cancel)

	var fault Fault
	if injection != nil {
		fault = injection.fault
		holdBack(ctx, injection)
	}
	if fault.Status == 0 && !fault.Drop && !fault.Kill && !fault.Restart {
		p.forward(ctx, w, in, request, index)
		return
	}
	if fault.Applied || fault.Every > 0 {
		answer := httptest.NewRecorder()
		p.forward(ctx, answer, in, request, index)
		if fault.Every > 0 && (answer.Code >= http.StatusMultipleChoices || !p.due(injection, index)) {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w) // It fails only if the operator has hung up.
			return
		}
	}
	p.answered(index, fault.Status)
	if fault.Restart {
		p.operator.bounce()
	} else if fault.Kill {
		p.operator.Kill()
	}
	if fault.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	refuse(w, request, fault)
}

func holdBack(ctx context.Context, injection *Injection) {
	var delayed <-chan time.Time
	if !injection.fault.Hold {
		delayed = time.After(injection.fault.Delay)
	}
	select {
	case <-delayed:
	case <-injection.removed:
	case <-ctx.Done():
	}
}

func (p *Proxy) record(request Request, cancel context.CancelFunc) (int, *Injection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	injection := p.strike(request)
	request.Injected = injection != nil && injection.fault.Every == 0
	index := len(p.requests)
	p.requests = append(p.requests, request)
	if request.Verb == "watch" {
		p.watches[index] = cancel
	}
	return index, injection
}

func (p *Proxy) answered(index, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests[index].Status = status
}

func (p *Proxy) forward(ctx context.Context, w http.ResponseWriter, in *http.Request, request Request, index int) {
	out, err := http.NewRequestWithContext(ctx, in.Method, p.host+request.URL, bytes.NewReader(request.Body))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	out.Header = in.Header.Clone()
	out.Header.Del("Accept-Encoding")
	response, err := p.upstream.RoundTrip(out)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	p.answered(index, response.StatusCode)
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)

	flusher := http.NewResponseController(w)
	buffer := make([]byte, 16<<10)
	for flusher.Flush() == nil {
		n, readErr := response.Body.Read(buffer)
		if response.StatusCode == http.StatusForbidden {
			p.noteDenial(request, buffer[:n])
		}
		if freezer := p.freezer(request); freezer != nil {
			freezer.hits.Add(1)
			select {
			case <-freezer.removed:
			case <-ctx.Done():
				return
			}
		}
		if _, err := w.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *Proxy) noteDenial(request Request, body []byte) {
	if denial := rbacDenial.Find(body); denial != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.denied.Insert(request.Verb + " " + request.Resource + ": " + string(denial))
	}
}

func refuse(w http.ResponseWriter, request Request, fault Fault) {
	if fault.Status == http.StatusOK {
		if _, err := io.WriteString(w, fault.Message); err != nil {
			panic(http.ErrAbortHandler)
		}
		return
	}
	status := apierrors.NewGenericServerResponse(fault.Status, request.Verb,
		schema.GroupResource{Resource: request.Resource}, request.Name, "", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	status.Message = cmp.Or(fault.Message, "injected fault: "+http.StatusText(fault.Status))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(fault.Status)
	if err := json.NewEncoder(w).Encode(status); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func parseRequest(in *http.Request) (Request, error) {
	info, err := requestParser.NewRequestInfo(in)
	if err != nil {
		return Request{}, err
	}
	body, err := io.ReadAll(in.Body)
	if err != nil {
		return Request{}, err
	}
	request := Request{
		Time:      time.Now(),
		Verb:      info.Verb,
		Resource:  path.Join(info.Resource, info.Subresource),
		Namespace: info.Namespace,
		Name:      info.Name,
		DryRun:    in.URL.Query().Has("dryRun"),
		URL:       in.URL.RequestURI(),
		Body:      body,
	}
	if request.Verb == "create" && request.Name == "" {
		// Kinds that Scheme lacks stay nameless.
		if object, _, err := bodyDecoder.Decode(body, nil, nil); err == nil {
			if named, ok := object.(metav1.Object); ok {
				request.Name = named.GetName()
			}
		}
	}
	return request, nil
}
