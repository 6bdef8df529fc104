package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(name, complete))
}

// completeFromCluster looks up shell completions in the cluster. On any error it returns none.
func (k *kubeconfig) completeFromCluster(
	cmd *cobra.Command, typed string, find func(context.Context, *cluster) []string,
) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	k.overrides.Timeout = completionTimeout.String()
	c, err := k.connect(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	words := slices.DeleteFunc(find(ctx, c), func(word string) bool { return !strings.HasPrefix(word, typed) })
	return words, cobra.ShellCompDirectiveNoFileComp
}

func (k *kubeconfig) completeName(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return k.completeNames(cmd, args, typed)
}

func (k *kubeconfig) completeNames(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return k.completeFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (words []string) {
		searched := kinds()
		word, _, qualified := strings.Cut(typed, "/")
		prefix := word + "/"
		if flag := cmd.Flag("kind"); !qualified && flag != nil && flag.Changed {
			word, prefix, qualified = flag.Value.String(), "", true
		}
		if only, err := parseKind(word); qualified && err == nil {
			searched = []kind{only}
		}
		for _, each := range searched {
			found, _ := c.list(ctx, each)
			for _, r := range found {
				name := r.String()
				if len(searched) == 1 {
					name = prefix + r.name
				}
				if !slices.Contains(args, name) {
					words = append(words, cobra.CompletionWithDesc(name, r.Phase))
				}
			}
		}
		return words
	})
}

func (k *kubeconfig) completeQueues(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return k.completeFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (words []string) {
		var queues kueueapi.LocalQueueList
		if c.List(ctx, &queues, client.InNamespace(c.namespace)) == nil {
			for _, queue := range queues.Items {
				words = append(words, queue.Name)
			}
		}
		return words
	})
}

func (k *kubeconfig) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return k.completeFromCluster(cmd, typed, func(ctx context.Context, c *cluster) (words []string) {
		var namespaces corev1.NamespaceList
		if c.List(ctx, &namespaces) == nil {
			for _, namespace := range namespaces.Items {
				words = append(words, namespace.Name)
			}
		}
		return words
	})
}

func (k *kubeconfig) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, err := k.rules.Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
