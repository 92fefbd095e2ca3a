package wiring

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// ecsRate is the lowest sustained rate of ECS's reads.
const ecsRate = 20

// Container is one container of an ECS service's current task definition.
type Container struct {
	Service, Name string
	Environment   map[string]string
	// Command has the entry point too.
	Command []string
	// LogGroup is empty unless the container logs to CloudWatch. An empty LogRegion is the service's.
	LogGroup, LogRegion, StreamPrefix string
}

// Containers returns the containers of all of a region's services. That takes a call
// for each service, so give it a deadline: it returns what it could read together with the first error.
func (r *Reader) Containers(ctx context.Context, region string) ([]Container, error) {
	in := &ecs.ListClustersInput{}
	clusters, err := list(ctx, r, request{"ecs:ListClusters", region, ""}, r.clients.ECS(region).ListClusters, in, &in.NextToken,
		func(out *ecs.ListClustersOutput) ([]string, *string) { return out.ClusterArns, out.NextToken })
	if err != nil {
		return nil, err
	}
	services, listErr := gather(clusters, func(cluster string) ([]ecsService, error) { return r.services(ctx, region, cluster) })
	containers, err := gather(services, func(s ecsService) ([]Container, error) { return r.containers(ctx, region, s) })
	return containers, cmp.Or(listErr, err)
}

type ecsService struct{ name, taskDefinition string }

func (r *Reader) services(ctx context.Context, region, cluster string) ([]ecsService, error) {
	const pageSize, batchSize = 100, 10
	client, in := r.clients.ECS(region), &ecs.ListServicesInput{Cluster: &cluster, MaxResults: aws.Int32(pageSize)}
	arns, err := list(ctx, r, request{"ecs:ListServices", region, cluster}, client.ListServices, in, &in.NextToken,
		func(out *ecs.ListServicesOutput) ([]string, *string) { return out.ServiceArns, out.NextToken })
	if err != nil {
		return nil, err
	}
	return remember(ctx, r, question{"services", cluster}, func() ([]ecsService, error) {
		return gather(slices.Collect(slices.Chunk(arns, batchSize)), func(batch []string) (services []ecsService, err error) {
			out, err := call(ctx, r, request{"ecs:DescribeServices", region, cluster}, client.DescribeServices, &ecs.DescribeServicesInput{Cluster: &cluster, Services: batch})
			if err != nil {
				return nil, err
			}
			for _, s := range out.Services {
				// A service that an external controller deploys has none of its own.
				if s.TaskDefinition != nil {
					services = append(services, ecsService{aws.ToString(s.ServiceName), *s.TaskDefinition})
				}
			}
			return services, nil
		})
	})
}

func (r *Reader) containers(ctx context.Context, region string, s ecsService) ([]Container, error) {
	return remember(ctx, r, question{"containers", s.name + " " + s.taskDefinition}, func() ([]Container, error) {
		out, err := call(ctx, r, request{"ecs:DescribeTaskDefinition", region, s.taskDefinition},
			r.clients.ECS(region).DescribeTaskDefinition, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &s.taskDefinition})
		if err != nil || out.TaskDefinition == nil {
			return nil, err
		}
		return convert(out.TaskDefinition.ContainerDefinitions, func(d types.ContainerDefinition) Container { return newContainer(s.name, d) }), nil
	})
}

func newContainer(service string, definition types.ContainerDefinition) Container {
	c := Container{
		Service: service, Name: aws.ToString(definition.Name), Environment: map[string]string{},
		Command: slices.Concat(definition.EntryPoint, definition.Command),
	}
	for _, variable := range definition.Environment {
		c.Environment[aws.ToString(variable.Name)] = aws.ToString(variable.Value)
	}
	switch logs := definition.LogConfiguration; {
	case logs == nil:
	case logs.LogDriver == types.LogDriverAwslogs:
		c.LogGroup, c.LogRegion = logs.Options["awslogs-group"], logs.Options["awslogs-region"]
		if prefix := logs.Options["awslogs-stream-prefix"]; prefix != "" {
			c.StreamPrefix = prefix + "/" + c.Name + "/"
		}
	case logs.LogDriver == types.LogDriverAwsfirelens:
		c.LogGroup, c.LogRegion = logs.Options["log_group_name"], logs.Options["region"]
	}
	return c
}
