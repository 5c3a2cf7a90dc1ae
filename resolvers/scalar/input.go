package scalar

import (
	"cmp"
	"io"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/views"
)

// An EpisodeKey reads itself, which on a long list costs a fraction of what generated code does.
type EpisodeKey struct {
	ContentID, EpisodeID string
}

// UnmarshalGQL is given an object that has passed validation, or an element from [ScanKeyList].
func (k *EpisodeKey) UnmarshalGQL(v any) error {
	if scanned, ok := v.(*EpisodeKey); ok {
		*k = *scanned
		return nil
	}
	fields, _ := v.(map[string]any)
	var contentErr, episodeErr error
	k.ContentID, contentErr = UnmarshalID(fields["contentId"])
	k.EpisodeID, episodeErr = UnmarshalID(fields["episodeId"])
	return cmp.Or(contentErr, episodeErr)
}

// MarshalGQL is never called for an input, but gqlgen binds the two methods only as a pair.
func (EpisodeKey) MarshalGQL(io.Writer) {}

// Key returns the key, unchecked.
func (k EpisodeKey) Key() views.Key { return views.Key{Content: k.ContentID, Episode: k.EpisodeID} }

// A ViewInput keeps its own error, so that a view that cannot be read fails alone.
type ViewInput struct {
	ServiceID, ContentID, EpisodeID string
	By                              int32
	ViewerID, IdempotencyKey        *string
	At                              *time.Time
	Tags                            []*Tag

	Err error
}

// UnmarshalGQL leaves a missing id empty, which the counting rules refuse by name.
func (in *ViewInput) UnmarshalGQL(v any) error {
	fields, _ := v.(map[string]any)
	in.By = 1
	for name, value := range fields {
		if value == nil {
			continue
		}
		var err error
		switch name {
		case "serviceId":
			in.ServiceID, err = UnmarshalID(value)
		case "contentId":
			in.ContentID, err = UnmarshalID(value)
		case "episodeId":
			in.EpisodeID, err = UnmarshalID(value)
		case "by":
			in.By, err = graphql.UnmarshalInt32(value)
		case "viewerId":
			in.ViewerID, err = pointer(UnmarshalID(value))
		case "idempotencyKey":
			in.IdempotencyKey, err = pointer(UnmarshalID(value))
		case "at":
			in.At, err = pointer(UnmarshalTime(value))
		case "tags":
			in.Tags, err = UnmarshalTags(value)
		case "__typename":
		default:
			err = views.Errorf(views.BadInput, "a view has no such field; use the argument names of incrementView")
		}
		if err != nil {
			in.Err = views.Errorf(views.BadInput, "%.40s: %.200s", name, err.Error())
		}
	}
	return nil
}

// MarshalGQL is never called for an input, but gqlgen binds the two methods only as a pair.
func (ViewInput) MarshalGQL(io.Writer) {}

// View returns the view, unchecked.
func (in ViewInput) View() views.View {
	return views.View{
		Service: in.ServiceID, Key: views.Key{Content: in.ContentID, Episode: in.EpisodeID},
		By: int64(in.By), ViewerID: in.ViewerID, IdempotencyKey: in.IdempotencyKey, At: in.At, Tags: Tags(in.Tags),
	}
}

func pointer[T any](value T, err error) (*T, error) { return &value, err }
