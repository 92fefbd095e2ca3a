package doctor

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

// sampleGap is the least time between two samples of a queue's counts.
const sampleGap = 3 * time.Second

var topicMetrics = []string{trend.Published, trend.Delivered, trend.Failed, trend.FilteredOut, trend.Redriven, trend.NotRedriven}

// readSurroundings reads what only a diagnosis needs: consumers, metrics, alarms, roles and logs.
func (g gatherer) readSurroundings(ctx context.Context) {
	g.readMappings(ctx)
	for _, t := range g.topics {
		for _, arn := range loggingRoles(t) {
			g.roles[arn] = &role{}
		}
	}
	together(
		func() { g.readMetrics(ctx); g.sampleAgain(ctx) },
		func() { g.readAlarms(ctx) },
		func() { g.readNames(ctx) },
		func() { each(inOrder(g.functions), func(f *function) { g.readConsumer(ctx, f) }) },
		func() {
			each(slices.Collect(maps.Keys(g.roles)), func(arn string) { g.readRole(ctx, arn, g.roles[arn]) })
		},
		func() {
			each(inOrder(g.topics), func(t *topic) {
				if len(loggingRoles(t)) > 0 {
					t.failures = answered(g.readLog(ctx, t.arn, failureLog(t.arn), "", time.Now().Add(-time.Hour)))
				}
			})
		},
	)
}

// examined lists the queues that the queue checks run on.
func (f *facts) examined() []*queue {
	return slices.DeleteFunc(inOrder(f.queues), func(q *queue) bool { return !q.examined || q.err != nil })
}

func (g gatherer) readMappings(ctx context.Context) {
	each(g.examined(), func(q *queue) {
		source := q.arn
		if g.target == "" && q.Region == g.region {
			source = "" // One listing serves the whole region.
		}
		all, err := g.wiring.Mappings(ctx, source)
		q.mappings = answered(slices.DeleteFunc(slices.Clone(all), func(m wiring.Mapping) bool { return m.SourceARN != q.arn }), err)
	})
	for _, q := range g.examined() {
		for _, mapping := range q.mappings.value {
			g.function(mapping.FunctionARN)
		}
	}
}

func (g gatherer) readConsumer(ctx context.Context, f *function) {
	if f.config = answered(g.wiring.Function(ctx, f.arn)); f.config.err != nil {
		return
	}
	out, err := g.clients.Lambda(regionOf(f.arn)).GetFunctionConcurrency(ctx,
		&lambda.GetFunctionConcurrencyInput{FunctionName: aws.String(f.config.value.Name)})
	if f.reserved.err = g.clients.Fail(err, "lambda:GetFunctionConcurrency", f.arn); err == nil {
		f.reserved.value = out.ReservedConcurrentExecutions
	}
}

func (g gatherer) readMetrics(ctx context.Context) {
	wanted := map[string]map[measure]trend.Metric{}
	want := func(arn string, metric func(resource, name string) trend.Metric, names ...string) {
		// Metrics go by name alone, so another account's resource would get those of its namesake here.
		if accountOf(arn) != g.account {
			return
		}
		if wanted[regionOf(arn)] == nil {
			wanted[regionOf(arn)] = map[measure]trend.Metric{}
		}
		for _, name := range names {
			wanted[regionOf(arn)][measure{arn, name}] = metric(awsx.Name(arn), name)
		}
	}
	for _, q := range g.examined() {
		want(q.arn, trend.QueueMetric, trend.Visible)
		if q.works() {
			want(q.arn, trend.QueueMetric, trend.InFlight, trend.OldestAge, trend.Received, trend.Deleted)
		}
	}
	for arn := range g.topics {
		want(arn, trend.TopicMetric, topicMetrics...)
	}
	for arn := range g.functions {
		want(arn, trend.FunctionMetric, trend.Invocations, trend.Errors, trend.Throttles)
	}
	for region, metrics := range wanted {
		found, err := trend.Read(ctx, g.clients, region, slices.Collect(maps.Values(metrics)))
		g.metricsErr = cmp.Or(g.metricsErr, err)
		for key, metric := range metrics {
			g.metrics[key] = found[metric]
		}
	}
}

// sampleAgain stands in for a trend that CloudWatch does not have.
func (g gatherer) sampleAgain(ctx context.Context) {
	unknown := slices.DeleteFunc(g.examined(), func(q *queue) bool { return len(g.series(q.arn, trend.Visible)) > 1 })
	if !slices.ContainsFunc(unknown, func(q *queue) bool { return q.Depth() > 0 }) {
		return
	}
	each(unknown, func(q *queue) {
		if pause.For(ctx, sampleGap-time.Since(q.readAt)) == nil {
			q.later, _ = g.clients.Refresh(ctx, q.Queue) // Without it, the check has one sample and claims no trend.
			q.laterAfter = time.Since(q.readAt)
		}
	})
}

func (g gatherer) readAlarms(ctx context.Context) {
	for _, arn := range slices.Concat(slices.Collect(maps.Keys(g.queues)), slices.Collect(maps.Keys(g.topics))) {
		if _, read := g.alarms[regionOf(arn)]; !read {
			g.alarms[regionOf(arn)] = answered(trend.ReadAlarms(ctx, g.clients, regionOf(arn)))
		}
	}
}

func (g gatherer) readNames(ctx context.Context) {
	// If the list is denied, a fix may pick a taken name; create-queue then refuses to change that queue.
	urls, _ := g.wiring.QueueURLs(ctx, "")
	for _, queueURL := range urls {
		g.takenNames[wiring.QueueName(queueURL)] = true
	}
}

func (g gatherer) readRole(ctx context.Context, arn string, r *role) {
	out, err := g.clients.IAM("").GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(awsx.Name(arn))})
	if r.err = g.clients.Fail(err, "iam:GetRole", arn); err == nil && out.Role != nil {
		r.trust = unescape(out.Role.AssumeRolePolicyDocument)
		inline, inlineErr := g.inlinePolicies(ctx, arn)
		attached, attachedErr := g.attachedPolicies(ctx, arn)
		r.permissions = answered(append(inline, attached...), cmp.Or(inlineErr, attachedErr))
	}
}

func (g gatherer) inlinePolicies(ctx context.Context, roleARN string) (documents []string, err error) {
	client, name := g.clients.IAM(""), awsx.Name(roleARN)
	for pages := iam.NewListRolePoliciesPaginator(client, &iam.ListRolePoliciesInput{RoleName: &name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, g.clients.Fail(err, "iam:ListRolePolicies", roleARN)
		}
		for _, policyName := range page.PolicyNames {
			out, err := client.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &name, PolicyName: &policyName})
			if err != nil {
				return nil, g.clients.Fail(err, "iam:GetRolePolicy", roleARN)
			}
			documents = append(documents, unescape(out.PolicyDocument))
		}
	}
	return documents, nil
}

func (g gatherer) attachedPolicies(ctx context.Context, roleARN string) (documents []string, err error) {
	client, name := g.clients.IAM(""), awsx.Name(roleARN)
	for pages := iam.NewListAttachedRolePoliciesPaginator(client, &iam.ListAttachedRolePoliciesInput{RoleName: &name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, g.clients.Fail(err, "iam:ListAttachedRolePolicies", roleARN)
		}
		for _, attached := range page.AttachedPolicies {
			about, err := client.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: attached.PolicyArn})
			if err != nil || about.Policy == nil {
				return nil, g.clients.Fail(err, "iam:GetPolicy", aws.ToString(attached.PolicyArn))
			}
			out, err := client.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: attached.PolicyArn, VersionId: about.Policy.DefaultVersionId})
			if err != nil || out.PolicyVersion == nil {
				return nil, g.clients.Fail(err, "iam:GetPolicyVersion", aws.ToString(attached.PolicyArn))
			}
			documents = append(documents, unescape(out.PolicyVersion.Document))
		}
	}
	return documents, nil
}

// unescape undoes the percent-encoding in which IAM returns a policy.
func unescape(document *string) string {
	if text, err := url.PathUnescape(aws.ToString(document)); err == nil {
		return text
	}
	return aws.ToString(document)
}
